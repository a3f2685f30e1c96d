package com.example.shop.web;

import com.example.shop.login.Logins;
import com.example.shop.login.User;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.Optional;
import org.springframework.stereotype.Component;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** Refreshes the token of every request that has one. Anybody may read; only users may write. */
@Component
class LoginCheck implements HandlerInterceptor, WebMvcConfigurer {
    private final Logins logins;

    LoginCheck(Logins logins) {
        this.logins = logins;
    }

    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(this).excludePathPatterns("/login/**", "/error");
    }

    @Override
    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
        Optional<User> user = Optional.ofNullable(request.getHeader("Token")).flatMap(logins::authenticate);
        user.ifPresent(found -> request.setAttribute("user", found));
        if (user.isEmpty() && !"GET".equals(request.getMethod())) {
            response.setStatus(HttpServletResponse.SC_UNAUTHORIZED);
            return false;
        }
        return true;
    }
}
